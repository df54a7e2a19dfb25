"""Whatever the text, a duration gets the right value or a refusal."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from userruntime.api.times import Duration, parse_duration

seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)
SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DURATION = TypeAdapter(Duration)
parts = st.dictionaries(st.sampled_from("dhms"), st.integers(0, 9999), min_size=1)


def written(amounts):
    return "".join(f"{amounts[unit]}{unit}" for unit in SECONDS if unit in amounts)


@seeded
@given(parts)
def test_a_duration_adds_up_and_the_schema_takes_it_unless_it_is_zero(amounts):
    text, seconds = written(amounts), sum(n * SECONDS[unit] for unit, n in amounts.items())
    assert parse_duration(text) == seconds
    with contextlib.nullcontext() if seconds else pytest.raises(ValidationError, match="zero"):
        DURATION.validate_python(text)


@seeded
@given(parts, st.sampled_from([*".- \n٣wM", "ss"]), st.data())
def test_a_stray_character_anywhere_is_refused_by_the_schema_and_the_parser(amounts, stray, data):
    text = written(amounts)
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + stray + text[at:]
    with pytest.raises(ValidationError):
        DURATION.validate_python(text)
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)
