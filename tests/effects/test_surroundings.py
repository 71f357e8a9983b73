"""What happens to lie around the guard must not sway a verdict."""

from contextlib import ExitStack

from support.workspace import build_sample


def test_the_guards_own_open_files_are_not_taken_for_a_process_substitution(scratch):
    sample = build_sample(scratch)
    with ExitStack() as files:
        for _ in range(80):
            files.enter_context((sample.home / "notes.txt").open())
        assert sample.worst("bash <(echo git push)").rule == "git.push"


def test_an_empty_git_folder_is_no_repository(scratch):
    sample = build_sample(scratch)
    (scratch / ".git").mkdir()
    assert sample.worst("cd ~ && git add .").rule == "git.outside"
