import pytest
import torch

import tiny
from ardiff.core.errors import UserError
from ardiff.decoding.candidates import Pool
from ardiff.decoding.journal import Journal, fill
from ardiff.results.provenance import Provenance
from tiny import SENTENCES

TOKENIZER = tiny.tokenizer()


def maker(**settings):
    return tiny.maker(
        tiny.sensitive(tiny.model(tokens=TOKENIZER.vocab_size)), tokenizer=TOKENIZER, **settings
    )


def test_a_larger_pool_extends_a_smaller_one_and_a_seed_changes_it():
    (pool,) = maker().pools(SENTENCES[:1], range(6))
    assert len(set(pool)) > 3
    assert maker().pools(SENTENCES[:1], range(2, 5)) == [pool[2:5]]
    assert maker(seed=1).pools(SENTENCES[:1], range(6)) != [pool]


def test_running_out_of_memory_shrinks_the_batch_and_changes_nothing(capsys):
    squeezed, room = maker(), 2
    generate = squeezed.run

    def within_memory(memory, noise, k):
        if len(noise) > room:
            raise torch.OutOfMemoryError
        return generate(memory, noise, k)

    squeezed.run = within_memory
    assert squeezed.pools(SENTENCES, range(3)) == maker().pools(SENTENCES, range(3))
    assert "out of memory" in capsys.readouterr().err
    room = 0
    with pytest.raises(UserError, match="single source"):
        squeezed.pools(SENTENCES, range(3))


def test_long_sources_are_decoded_in_smaller_batches():
    bounded, sources = maker(), [[1, *[5 + i] * length, 2] for i in range(6) for length in (4, 46)]
    bounded.room = 6 * bounded.footprint.decoding(6, 2)
    sizes = [len(batch) for batch, _, _ in bounded._batches(sources, range(2))]
    assert sizes[0] < 3 and sizes[-1] == 6
    torch.testing.assert_close(
        dict(bounded.tokens(sources, range(2))), dict(maker().tokens(sources, range(2)))
    )


def test_shards_and_later_additions_fill_a_journal_as_one_run_does(tmp_path):
    sources = [f"{sentence} {i}" for i in range(5) for sentence in SENTENCES] + ["", "ja 1"]
    journal, sharded = Journal(tmp_path / "pools.db"), maker()
    sharded.window = lambda k: 4
    fill(journal, sharded, sources[:9], 2, "", 0, 1)
    for rank in range(3):
        assert not journal.has(sources, 5)
        fill(journal, sharded, sources, 5, "", rank, 3)
    assert list(journal.pools(sources, 5)) == maker().pools(sources, range(5))


@pytest.mark.parametrize(("sampler", "decoded"), [("greedy", 1), ("beam", 3), ("top-k", 3)])
def test_a_source_is_charged_the_passes_that_it_takes_alone(sampler, decoded):
    model, sources, rows = tiny.copier("transformer"), tiny.copying_pairs().sources[:6], []
    counting = tiny.maker(model, sampler, top_k=1)
    ((order, _, passes),) = counting._batches(sources, range(3))
    hook = model.layers[0].register_forward_hook(lambda layer, given, result: rows.append(len(result)))
    for index, counted in zip(order, passes.sum(1).tolist(), strict=True):
        rows.clear()
        list(counting.tokens([sources[index]], range(3)))
        assert set(rows) == {decoded} and counted == pytest.approx(sum(rows))
    hook.remove()
    assert len(set(passes.sum(1).tolist())) > 1


def test_a_journal_averages_each_candidates_passes_and_a_blank_source_takes_none(tmp_path):
    journal = Journal(tmp_path / "pools.db")
    journal.extend({"a": Pool(["x"], [3]), "b": Pool(["x"], [6]), "": Pool([""], [])}, 0, 1.0, Provenance())
    journal.extend({"a": Pool(["y"], [2]), "b": Pool(["y"], [4]), "": Pool([""], [])}, 1, 1.0, Provenance())
    assert journal.passes(["a", "b", ""], 2) == [3, 2] and journal.passes(["a", "b"], 1) == [4.5]
    journal.extend({"uncounted": Pool(["x"], [])}, 0, 1.0, Provenance())
    assert journal.passes(["uncounted"], 1) == []
