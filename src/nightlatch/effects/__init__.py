"""What a call would do. `analysis.analyse` is the way in; nothing here ever runs the agent's code."""
