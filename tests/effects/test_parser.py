from hypothesis import given, settings
from hypothesis import strategies as st

from nightlatch.effects.shell.parser import parse

KEYWORDS = "if then elif else fi for select in while until do done case esac function coproc time ! { } [["
WORDS = st.sampled_from([*KEYWORDS.split(), "git", "-p", "A=1", "A+=1", "a.b/c", "done.sh", "2", "@", "é"])


@settings(max_examples=1000)
@given(st.lists(WORDS | st.text("ab/.-:=,@%+#~*", min_size=1, max_size=3), min_size=1, max_size=3))
def test_a_plain_command_reads_the_same_as_on_an_indented_line(words):
    text = " ".join(words)
    assert repr(parse(text)) == repr(parse(f" {text}"))  # a function is equal only to itself
