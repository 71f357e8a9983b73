import ast
from pathlib import Path
from string import Formatter

import pytest
from jinja2 import Environment, nodes

from nightlatch.server import page
from nightlatch.server.page.language import CHINESE, ENGLISH, choose_language, translations

PAGE = Path(page.__file__).parent


def templates():
    return [Environment().parse(path.read_text()) for path in PAGE.rglob("*.html")]


def strings():
    """Fails on a string that is not a literal, since nobody could know to translate it."""
    for template in templates():
        for call in template.find_all(nodes.Call):
            if (name := getattr(call.node, "name", "")) in ("_", "_n"):
                yield call.args[name == "_n"].value
    for path in PAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "say":
                yield call.args[0].value


def test_every_string_has_its_translation_and_none_is_left_over():
    assert set(strings()) == set(translations(CHINESE.tag))


def test_a_translation_has_the_same_blanks_as_its_string():
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    assert not [
        text for text, chinese in translations(CHINESE.tag).items() if blanks(text) != blanks(chinese)
    ]


def test_no_template_has_words_of_its_own():
    words = set()
    for template in templates():
        markup = " ".join(data.data for data in template.find_all(nodes.TemplateData))
        outside_tags = " ".join(part.partition(">")[2] for part in markup.split("<"))
        words.update(word for word in outside_tags.split() if word.strip(".,:").isalpha())
    assert words == {"Nightlatch"}


@pytest.mark.parametrize(
    ("chosen", "accepted", "language"),
    [
        ("", "", ENGLISH),
        ("", "fr-FR, zh;q=0.8, en;q=0.5", CHINESE),
        ("", "en-GB,zh-CN;q=0.9", ENGLISH),
        ("en", "zh-CN", ENGLISH),
        ("../x", "zh-CN", CHINESE),
    ],
)
def test_a_choice_comes_before_the_browsers_languages(chosen, accepted, language):
    assert choose_language(chosen, accepted) == language
