"""The characters that a checkpoint's tokenizer would lose: as unknown, or changed, as ² is to 2."""

from collections.abc import Callable, Iterable
from functools import cache

Survives = Callable[[str], bool]  # whether a word is read and written back as it was


def lost_characters(texts: Iterable[tuple[str, Survives]]) -> set[str]:
    """Each text comes with its side's test. A character may have no token, and yet be in a word's."""
    is_weak = cache(lambda character, survives: character != " " and not survives(2 * character))
    lost: set[str] = set()
    surviving: dict[tuple[str, Survives], set[str]] = {}  # the weak characters of such words
    for text, survives in texts:
        weak = {character for character in set(text) if is_weak(character, survives)}
        for word in text.split(" ") if weak - lost else ():
            if (its := weak.intersection(word)) - lost and (word, survives) not in surviving:
                if survives(word):
                    surviving[word, survives] = its
                else:
                    lost |= its
    # A word that is cut at one character no longer carries its others.
    while more := set().union(*(its for its in surviving.values() if its & lost)) - lost:
        lost |= more
    return lost
