"""Labels that a reader takes for the same, and how they differ."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import chain

# For each Latin letter or sign, the Unicode names of others that most fonts draw like it.
_CYRILLIC = (
    "A=A,B=VE,C=ES,E=IE,H=EN,I=BYELORUSSIAN-UKRAINIAN I,J=JE,K=KA,M=EM,O=O,P=ER,Q=QA,S=DZE,T=TE,"
    "W=WE,X=HA,Y=U,Y=STRAIGHT U,a=A,c=ES,e=IE,h=SHHA,i=BYELORUSSIAN-UKRAINIAN I,j=JE,k=KA,"
    "l=PALOCHKA,o=O,p=ER,q=QA,s=DZE,w=WE,x=HA,y=U"
)
_GREEK = (
    "A=ALPHA,B=BETA,E=EPSILON,H=ETA,I=IOTA,K=KAPPA,M=MU,N=NU,O=OMICRON,P=RHO,T=TAU,X=CHI,"
    "Y=UPSILON,Z=ZETA,a=ALPHA,i=IOTA,k=KAPPA,o=OMICRON,p=RHO,u=UPSILON,v=NU"
)
_SIGNS = {
    "MINUS SIGN": "-",
    "HYPHEN BULLET": "-",
    "LEFT SINGLE QUOTATION MARK": "'",
    "RIGHT SINGLE QUOTATION MARK": "'",
    "MODIFIER LETTER APOSTROPHE": "'",
    "PRIME": "'",
    "LEFT DOUBLE QUOTATION MARK": '"',
    "RIGHT DOUBLE QUOTATION MARK": '"',
    "DIVISION SLASH": "/",
    "FRACTION SLASH": "/",
    "MULTIPLICATION SIGN": "x",
    "LATIN SMALL LETTER DOTLESS I": "i",
    "LATIN SMALL LETTER SCRIPT G": "g",
}
_LATIN = {unicodedata.lookup(name): sign for name, sign in _SIGNS.items()} | {
    unicodedata.lookup(f"{script} {'CAPITAL' if latin.isupper() else 'SMALL'} LETTER {name}"): latin
    for script, table in (("CYRILLIC", _CYRILLIC), ("GREEK", _GREEK))
    for latin, name in (entry.split("=") for entry in table.split(","))
}
# These draw nothing, although Unicode files them under letters, marks or symbols.
_BLANK = re.compile("VARIATION SELECTOR|HANGUL.* FILLER|GRAPHEME JOINER|BRAILLE PATTERN BLANK")
_STROKES = str.maketrans("0OI1", "ooll")
# Shorter ones, as in `l`, `sign I` and `A1`, are told apart on purpose.
_WORD = re.compile(r"[^\W_]{3,}")


def lookalikes(labels: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """An earlier label, a later one like it, and the rest of a sentence about the two."""
    letters = {label for label in labels if len(label) == 1 and label.isalpha()}
    # Classes that are the letters of two alphabets have some twins by nature.
    own = letters - {*_LATIN, *_LATIN.values()}
    twins = letters if len({letter.isascii() for letter in own}) == 2 else set()
    first: dict[tuple[int, str], str] = {}
    for label in labels:
        forms = _forms(label)[: 1 if label in twins else None]
        others = [first.setdefault(key, label) for key in enumerate(forms)]
        if (other := next((each for each in others if each != label), None)) is None:
            continue
        if _plain(other) == _plain(label):
            yield other, label, "differ only in case or spaces"
        else:
            yield other, label, f"look alike, but {_difference(other, label)}"


def _plain(label: str) -> str:
    return label.replace(" ", "").lower()


def _forms(label: str) -> list[str]:
    """Two labels look alike if they agree in any one of these."""
    apart = unicodedata.normalize("NFKD", label)
    strokes = _WORD.sub(lambda word: word.group().translate(_STROKES), _to_latin(apart))
    visible, strokes = ("".join(map(_visible, text)) for text in (apart, strokes))
    folded = visible.casefold()
    return [folded, _to_latin(visible).casefold(), _to_latin(folded), strokes]


def _visible(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Cc", "Cf") or category[0] == "Z":
        return ""
    if _BLANK.search(unicodedata.name(character, "")):
        return ""
    return "-" if category == "Pd" else character


def _to_latin(text: str) -> str:
    return "".join(_LATIN.get(character, character) for character in text)


def _difference(one: str, other: str) -> str:
    changes = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    parts = [(one[a:b], other[c:d], c) for tag, a, b, c, d in changes if tag != "equal"]
    # A difference that cannot be seen matters more than one of case.
    hidden = (part for part in parts if part[0].casefold() != part[1].casefold())
    here, there, place = next(chain(hidden, parts))
    return (
        f"the first has {_spelt(here)} where the second has {_spelt(there)} (character {place + 1})"
    )


def _spelt(text: str) -> str:
    names = [f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in text[:3]]
    return ", ".join(names) + (" and more" if len(text) > 3 else "") if text else "nothing"
