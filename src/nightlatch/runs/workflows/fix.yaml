version: 1
name: fix
roles:
  implementer: {}
phases:
  - name: implement
    role: implementer
    brief: Change the code so that the goal is met and the checks pass. You may add tests.
    gate:
      changes: true
  - name: verify
    gate:
      task_checks: pass
      needs: 3
      returns_to: implement
