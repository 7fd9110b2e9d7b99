"""What a column's name suggests. A name alone never decides: the values must agree with it."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

_PERSON = "patient|pat|pt|subject|subj|usubj|participant|person|record|case|member|policy|row"
_NUMBER = "no|nr|num|number|#"
_PERSON_ID = re.compile(
    rf"\.?id|pid|mrn|ssn|seqn|rownames|unnamed: 0|patient|subject|((first|last|full|sur|patient)[ _.]?)?name"
    rf"|({_PERSON})[ _.-]?(id|{_NUMBER})|(med(ical)?|health)[ _.-]*rec(ord)?[ _.-]*(id|{_NUMBER})?\.?",
    re.IGNORECASE,
)
# These name a person too, but with few values may be a kind of contact or a group.
_PERSON_KEY = re.compile(
    rf"({_PERSON}|mrn|ssn)[ _.-]?(code|key|hash)|policy[ _.-]?holder|e-?mail([ _.-]?address)?"
    r"|((tele|cell|mobile[ _.-]?)?phone|nhs|chi|passport|account|insurance|hospital|chart|encounter|accession)"
    rf"[ _.-]?({_NUMBER})|(tele|cell|mobile[ _.-]?)?phone",
    re.IGNORECASE,
)
_ANY_ID = re.compile(r"(?i:(.*[ _.-])?(id|key|identifier)|id[ _.-].*)|.*[a-z](Id|ID)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SYSTEMS = _words("zip zipcode postcode postal fips icd icdo cpt hcpcs drg snomed loinc ndc meddra naics")
_KINDS = _words(
    "race ethnicity ethnic eth raceeth ridreth sex gender marital maritalstatus marstat religion language "
    "nationality occupation histology genotype species colour color type subtype cause reason disposition code cd id"
)
# These also say where or when something was measured, as in `sbp_left_arm`, so few words may go with them.
_SETTINGS = _words(
    "country state county province region district territory site center centre hospital clinic ward provider "
    "payer insurer industry diagnosis dx arm trt treatment origin"
)
_OF_A_SETTING = _words(
    "study trial patient pt home birth residence census of admitting admission discharge principal secondary final "
    "planned actual assigned randomised randomized tumor tumour cancer referring"
)
_QUALIFIERS = _words("no nr num number # status group grp cat category cm primary main f")
_QUANTITIES = _words(
    "age at n count total sum mean avg per pct percent rate score since to days day weeks months years year time "
    "level size length"
)
_DATES = _words("date dt dob dod datetime timestamp birthdate dtc")
_SIGNED = _words(
    "day days dy week visit month time change chg diff difference delta offset lag z score balance"
)


class Hints(NamedTuple):
    person: bool  # a person's id, which may repeat over visits
    person_key: bool  # a person's id if it has many values
    key: bool  # an id if it never repeats
    serial: bool  # "… number", which is an id if it is long and never repeats
    code_system: bool  # codes, however many
    kind: bool  # codes, if few
    quantity: bool
    date: bool
    signed: bool  # small negative values are ordinary


@lru_cache(maxsize=4096)
def _hints(name: str) -> Hints:
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    head = next((word for word in reversed(words) if word not in _QUALIFIERS), "")
    measured = not _QUANTITIES.isdisjoint(words) or (len(words) > 1 and words[0] in ("no", "num", "number"))
    system = head in _SYSTEMS or head == "code" or (words[0] in _SYSTEMS and head in _KINDS | _SETTINGS)
    rest = set(words) - _QUALIFIERS - _OF_A_SETTING
    kind = (
        head in _KINDS or (words[0] in _KINDS and words[1:2] == ["of"]) or (bool(rest) and rest <= _SETTINGS)
    )
    return Hints(
        person=bool(_PERSON_ID.fullmatch(name)),
        person_key=bool(_PERSON_KEY.fullmatch(name)),
        key=bool(_ANY_ID.fullmatch(name)),
        serial=words[-1] in _NUMBER.split("|"),
        code_system=system and not measured,
        kind=kind and not measured,
        quantity=measured or name.lower().endswith("sq"),
        date=(words[-1] in _DATES or words[0] in _DATES) and _QUANTITIES.isdisjoint(set(words) - {"time"}),
        signed=not _SIGNED.isdisjoint(words) or name.upper().endswith("DY"),
    )


def hints_of(name: Hashable) -> Hints:
    return _hints(str(name).strip())
