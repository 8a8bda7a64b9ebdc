"""Wording that messages share, suggestions for misspelt names, and SQL identifiers."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count

_MOST_COMPARISONS = 300_000


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest known words, if any is near."""
    from difflib import get_close_matches

    by_folded = {each.casefold(): each for each in known}
    near = get_close_matches(word.casefold(), by_folded, n=3, cutoff=0.7)
    return f"did you mean {listed((by_folded[each] for each in near), 'or')}?" if near else None


def listed(names: Iterable[str], joiner: str = "and", most: int = 5) -> str:
    """Quoted names as prose: 'a', 'b' and 'c'."""
    quoted = [f"'{name}'" for name in names]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1:,} more"]
    return f" {joiner} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def counted(number: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_clause(sentence: str) -> str:
    """A library's sentence, to go inside one of ours."""
    words = " ".join(sentence.split()).rstrip(".!")
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def shortened(text: str, most: int) -> str:
    """About so many characters, from its start and its end."""
    if len(text) <= most:
        return text
    half = most // 2
    return text[:half] + left_out(len(text) - 2 * half) + text[-half:]


def left_out(characters: int) -> str:
    return f"\n[{counted(characters, 'character')} left out]\n"


def numbered(name: str) -> Iterator[str]:
    """The name, and then `name_2`, `name_3` and so on, to take the first that is free."""
    return chain([name], (f"{name}_{number}" for number in count(2)))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Suggestions:
    """Each costs a pass over all names, and nobody reads thousands of them, so they run out."""

    def __init__(self) -> None:
        self._compared = 0

    @property
    def share_used(self) -> float:
        return self._compared / _MOST_COMPARISONS

    def near(self, name: str, known: Collection[str]) -> str | None:
        if self._compared > _MOST_COMPARISONS:
            return None
        self._compared += len(known)
        return did_you_mean(name[:200], known)


def seconds_in(duration: str) -> float | None:
    """Of text such as `30m` or `1.5d`."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", duration)
    return (
        float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}[found[2]] if found else None
    )
