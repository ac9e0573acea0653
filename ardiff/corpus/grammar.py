"""A synthetic German-to-English corpus, drawn from a small seeded grammar.

The German has case, gender and number agreement, the finite verb second in main clauses and last in
subordinate ones. The English may vary in its synonyms and in its word order, so a source has up to four
translations.
"""

from dataclasses import dataclass
from random import Random

from ardiff.corpus import lexicon
from ardiff.corpus.settings import GrammarSettings
from ardiff.reading.examples import Example

_SHORTEST, _LONGEST = 4, 20  # words

# By case, then by gender, with "p" for any plural.
_DEFINITE = {
    "nominative": {"m": "der", "f": "die", "n": "das", "p": "die"},
    "accusative": {"m": "den", "f": "die", "n": "das", "p": "die"},
    "dative": {"m": "dem", "f": "der", "n": "dem", "p": "den"},
}
_ENDINGS_OF_EIN = {
    "nominative": {"m": "", "f": "e", "n": "", "p": "e"},
    "accusative": {"m": "en", "f": "e", "n": "", "p": "e"},
    "dative": {"m": "em", "f": "er", "n": "em", "p": "en"},
}
_DETERMINERS = {"der": "the", "ein": "a", "mein": "my", "unser": "our"}


@dataclass(frozen=True)
class _Phrase:
    german: str = ""
    english: str = ""
    plural: bool = False


@dataclass(frozen=True)
class _Clause:
    subject: _Phrase
    finite_verb: str
    final_verb: str
    english_verb: str
    time: _Phrase
    place: _Phrase
    recipient: _Phrase
    patient: _Phrase

    def german(self, first: str) -> str:
        """The clause when it opens with its "subject", its "time", its "verb" or a "conjunction"."""
        subject, time = self.subject.german, self.time.german
        rest = f"{self.recipient.german} {self.place.german} {self.patient.german} {self.final_verb}"
        return {
            "subject": f"{subject} {self.finite_verb} {time} {rest}",
            "time": f"{time} {self.finite_verb} {subject} {rest}",
            "verb": f"{self.finite_verb} {subject} {time} {rest}",
            "conjunction": f"{subject} {time} {rest} {self.finite_verb}",
        }[first]

    def english(self, reordered: bool, time_first: bool = False) -> str:
        objects = f"{self.recipient.english} {self.patient.english}"
        if reordered and self.recipient.english:
            objects = f"{self.patient.english} to {self.recipient.english}"
        core = f"{self.subject.english} {self.english_verb} {objects} {self.place.english}"
        return f"{self.time.english} {core}" if time_first else f"{core} {self.time.english}"


def generate(settings: GrammarSettings) -> dict[str, list[Example]]:
    """Three splits with no source in common. Train keeps one translation a source, drawn at random."""
    random = Random(settings.seed)
    seen: set[str] = set()
    splits: dict[str, list[Example]] = {"test": [], "valid": [], "train": []}
    for split, examples in splits.items():  # train comes last, so its size leaves the others alone
        while len(examples) < getattr(settings, split):
            example = _sentence(random)
            lengths = [len(text.split()) for text in (example.source, *example.references)]
            if example.source in seen or min(lengths) < _SHORTEST or max(lengths) > _LONGEST:
                continue
            seen.add(example.source)
            if split == "train":
                example = Example(example.source, [random.choice(example.references)])
            examples.append(example)
    return splits


def _sentence(random: Random) -> Example:
    tense = random.choices(list(lexicon.TIMES), weights=[4, 3, 1, 2])[0]
    orders = (False, True)
    if tense in ("future", "modal") or random.random() < 0.72:
        main = _clause(random, tense, detail=0.4)
        fronted = bool(main.time.german) and random.random() < 0.5
        german = main.german("time" if fronted else "subject")
        english = [main.english(order, time_first=fronted and not order) for order in orders]
    else:
        main, subordinate = _clause(random, tense, detail=0.2), _clause(random, tense, detail=0.2)
        conjunction, english_conjunction = random.choice(lexicon.CONJUNCTIONS)
        aside = f"{conjunction} {subordinate.german('conjunction')}"
        asides = {order: f"{english_conjunction} {subordinate.english(order)}" for order in orders}
        if random.random() < 0.3:
            german = f"{aside}, {main.german('verb')}"
            english = [f"{asides[order]}, {main.english(order)}" for order in orders]
        else:
            german = f"{main.german('subject')}, {aside}"
            english = [f"{main.english(order)} {asides[order]}" for order in orders]
    references = [_punctuate(_choose_words(text, synonym)) for text in english for synonym in (0, -1)]
    return Example(_punctuate(german), list(dict.fromkeys(references)))


def _clause(random: Random, tense: str, detail: float) -> _Clause:
    """`detail` is the chance of each optional part."""
    if random.random() < 0.25:
        subject = _Phrase(*random.choice(lexicon.PRONOUNS))
    else:
        subject = _noun_phrase(random, "person", "nominative", detail)
    giving = random.random() < 0.2
    verb = random.choice(lexicon.VERBS_OF_GIVING if giving else lexicon.VERBS)
    if tense == "present":
        finite, final = verb.infinitive if subject.plural else verb.third_person, ""
        english = verb.english if subject.plural else verb.english_third_person
    elif tense == "perfect":
        finite, final, english = "haben" if subject.plural else "hat", verb.participle, verb.english_past
    else:
        one, many, modal = ["wird", "werden", "will"] if tense == "future" else random.choice(lexicon.MODALS)
        finite, final, english = many if subject.plural else one, verb.infinitive, f"{modal} {verb.english}"
    transitive = verb.object_kind in lexicon.NOUNS
    return _Clause(
        subject,
        finite,
        final,
        english,
        time=_Phrase(*random.choice(lexicon.TIMES[tense])) if random.random() < detail else _Phrase(),
        place=_Phrase(*random.choice(lexicon.PLACES))
        if not giving and random.random() < detail
        else _Phrase(),
        recipient=_noun_phrase(random, "person", "dative", detail) if giving else _Phrase(),
        patient=_noun_phrase(random, verb.object_kind, "accusative", detail) if transitive else _Phrase(),
    )


def _noun_phrase(random: Random, kind: str, case: str, detail: float) -> _Phrase:
    noun = random.choice(lexicon.NOUNS[kind])
    plural = random.random() < 0.3
    gender = "p" if plural else noun.gender
    # "mein Mann" and "meine Frau" would be a husband and a wife.
    owned = 0 if noun.singular in ("Mann", "Frau") else 1
    stem = random.choices(list(_DETERMINERS), weights=[5, 0 if plural else 3, owned, owned])[0]
    determiner = _DEFINITE[case][gender] if stem == "der" else stem + _ENDINGS_OF_EIN[case][gender]
    adjective = english_adjective = ""
    if random.random() < detail:
        adjective, english_adjective = random.choice(lexicon.ADJECTIVES[kind])
        if plural or case == "dative" or (case, gender) == ("accusative", "m"):
            adjective += "en"
        else:
            adjective += "e" if stem == "der" else {"m": "er", "f": "e", "n": "es"}[gender]
    head = noun.plural if plural else noun.singular
    if plural and case == "dative" and not head.endswith("n"):
        head += "n"
    english = f"{_DETERMINERS[stem]} {english_adjective} {noun.english_plural if plural else noun.english}"
    return _Phrase(f"{determiner} {adjective} {head}", english, plural)


def _choose_words(english: str, synonym: int) -> str:
    """Take the first or the last of each set of synonyms, then settle "a" or "an"."""
    words = [word.split("/")[synonym] for word in english.replace(",", " ,").split()]
    return " ".join(
        "an" if word == "a" and following[0] in "aeiou" else word
        for word, following in zip(words, [*words[1:], "."], strict=True)
    )


def _punctuate(text: str) -> str:
    text = " ".join(text.split()).replace(" ,", ",")
    return f"{text[0].upper()}{text[1:]}."
