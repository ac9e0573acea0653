# parts/families/word_dropout.py
from ardiff.families.transformer import Transformer

class WordDropout(Transformer):
    label = "Transformer with word dropout"

    class Options(Transformer.Options):
        rate: float = 0.1

    def loss(self, batch, noise):
        dropped = noise.uniform(batch.source.shape[1]) < self.options.rate
        dropped &= batch.source != self.vocabulary.pad
        source = batch.source.masked_fill(dropped, self.vocabulary.mask)
        return super().loss(batch._replace(source=source), noise)
