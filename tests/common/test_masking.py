"""Masking gives the same text, however many other secrets a job knows."""

from hypothesis import given
from hypothesis import strategies as st
from trona.common.secrets import MASK, Secrets

OTHERS = [f"other{number}" for number in range(500)]


@given(st.text("abé", min_size=4, max_size=6), st.text("abé", max_size=4), st.text("abé ", max_size=20))
def test_many_secrets_mask_as_few_do(short, ending, around):
    few, text = [short, short + ending], f"{short}{ending}{around}{short}"
    assert Secrets([*few, *OTHERS]).mask(text) == Secrets(few).mask(text)


def test_a_secret_that_joins_many_is_masked_from_then_on():
    secrets = Secrets(OTHERS)
    assert secrets.mask("other42 late") == f"{MASK} late"
    secrets.add("late")
    assert secrets.mask("other42 late") == f"{MASK} {MASK}"
