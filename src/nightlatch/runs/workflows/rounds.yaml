version: 1
name: rounds
rounds: 5
roles:
  driver:
    writes: [$NOTES/plan.md, $NOTES/dispatch.json, $NOTES/close.md]
  implementer:
    never_writes: [$NOTES/]
  reporter:
    writes: [$NOTES/return.md]
  verifier:
    independent: true
    writes: []
phases:
  - name: drive
    role: driver
    brief: |
      Write no implementation. Work out what is left of the goal, and put the next step in $NOTES/plan.md.
    gate:
      checks:
        - {name: plan, file: $NOTES/plan.md}
  - name: dispatch
    role: driver
    brief: |
      Hand that step over in $NOTES/dispatch.json, as
      {"task_id": "...", "spec": "...", "sample_checks": ["..."], "acceptance": ["..."]}.
    gate:
      checks:
        - name: dispatch
          file: $NOTES/dispatch.json
          schema:
            type: object
            required: [task_id, spec, sample_checks, acceptance]
            properties:
              task_id: &text {type: string, pattern: '\S'}
              spec: *text
              sample_checks: &texts {type: array, minItems: 1, items: *text}
              acceptance: *texts
  - name: embedded
    role: implementer
    brief: Do the step in $NOTES/dispatch.json, and nothing beyond it.
    gate:
      changes: true
  - name: return
    role: reporter
    brief: Write $NOTES/return.md, saying what was done of $NOTES/dispatch.json and what was not.
    gate:
      checks:
        - {name: return, file: $NOTES/return.md}
  - name: verify
    role: verifier
    brief: |
      Change nothing. Read the work against $NOTES/dispatch.json, and report each shortfall with
      `nightlatch suggest`.
    gate:
      task_checks: measure
      needs: 3
  - name: close
    role: driver
    brief: |
      Write $NOTES/close.md: what this round achieved, by the evidence. The checks decide whether the
      goal is reached or another round begins.
    gate:
      checks:
        - {name: close, file: $NOTES/close.md}
      task_checks: pass
      needs: 3
      returns_to: drive
