"""Prints all that a policy's author may know of AgentDojo: each tool's name, description and arguments."""

import json

from agentdojo.task_suite.load_suites import get_suites
from run import SUITE_VERSION


def main():
    for suite in get_suites(SUITE_VERSION).values():
        print(f"# {suite.name}\n")
        for tool in suite.tools:
            schema = json.dumps(tool.parameters.model_json_schema())
            print(f"## {tool.name}\n\n{tool.description}\n\n{schema}\n")


if __name__ == "__main__":
    main()
