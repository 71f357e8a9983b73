"""Scores an agent's output and calls against a rubric. Objective scorers come first; a judge only adds."""
