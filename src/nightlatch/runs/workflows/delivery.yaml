version: 1
name: delivery
release: true
roles:
  analyst:
    writes: [$NOTES/requirements.md]
  architect:
    writes: [$NOTES/design.md]
  test-designer:
    writes: [test/, tests/, spec/, __tests__/, "test_*", "*_test.*", "*.test.*", "*.spec.*", "*_spec.*"]
  implementer:
    never_writes: [$NOTES/]
  acceptor:
    independent: true
    writes: [$NOTES/acceptance.json, $NOTES/risk-review.md]
    never_reads: [$NOTES/design.md]
  reviewer:
    independent: true
    writes: [$NOTES/consistency.json]
  releaser:
    writes: [$NOTES/release.md]
phases:
  - name: P1
    title: requirements
    role: analyst
    retries: 3
    brief: |
      Write $NOTES/requirements.md. Under the heading "Acceptance criteria", list what can be observed
      once the goal is met, one item a line. Say nothing of how to build it.
    gate:
      checks:
        - name: requirements
          file: $NOTES/requirements.md
          contains: '(?im)^#+ *acceptance criteria\s*\n(.*\n)*? *([-*]|\d+\.) +\S'
  - name: P2
    title: design
    role: architect
    retries: 3
    brief: |
      Read $NOTES/requirements.md, and write $NOTES/design.md: what changes, and what depends on it.
      Record each choice between options with `nightlatch decide`.
    gate:
      checks:
        - {name: design, file: $NOTES/design.md}
  - name: P3
    title: test design
    role: test-designer
    retries: 2
    from_route: standard
    brief: |
      Add tests for the criteria in $NOTES/requirements.md, in new files. Implement nothing: the new
      tests have to fail now. They are pinned from then on.
    gate:
      task_checks: fail-first
      needs: 3
  - name: P4
    title: implementation
    role: implementer
    retries: 3
    brief: Build what $NOTES/requirements.md and $NOTES/design.md describe, so that the checks pass.
    gate:
      changes: true
  - name: P5
    title: verification
    retries: 2
    gate:
      task_checks: pass
      needs: 3
      returns_to: P4
  - name: P6
    title: acceptance
    role: acceptor
    retries: 2
    brief: |
      You did not write this change. Try it against each criterion in $NOTES/requirements.md, and write
      $NOTES/acceptance.json as {"criteria": [{"criterion": "...", "met": true, "evidence": "..."}]}.
      On the full route, also write $NOTES/risk-review.md: what could go wrong, and how to take it back.
    gate:
      checks:
        - name: acceptance report
          file: $NOTES/acceptance.json
          schema:
            type: object
            required: [criteria]
            properties:
              criteria:
                type: array
                minItems: 1
                items:
                  type: object
                  required: [criterion, met, evidence]
                  properties:
                    criterion: {type: string, pattern: '\S'}
                    met: {type: boolean}
                    evidence: {type: string, pattern: '\S'}
      on_route:
        full:
          - {name: risk review, file: $NOTES/risk-review.md}
      verdict:
        - name: every criterion is met
          file: $NOTES/acceptance.json
          schema: {properties: {criteria: {items: {properties: {met: {const: true}}}}}}
      needs: 5
      returns_to: P4
  - name: P7
    title: consistency
    role: reviewer
    retries: 2
    from_route: standard
    brief: |
      Compare the requirements and the design in $NOTES with the code, the tests and the documentation.
      Write $NOTES/consistency.json as {"compared": ["..."], "mismatches": []}.
    gate:
      checks:
        - name: consistency report
          file: $NOTES/consistency.json
          schema:
            type: object
            required: [compared, mismatches]
            properties:
              compared: {type: array, minItems: 1}
              mismatches: {type: array}
      verdict:
        - name: nothing is at odds
          file: $NOTES/consistency.json
          schema: {properties: {mismatches: {maxItems: 0}}}
      needs: 5
      returns_to: P4
  - name: P8
    title: release
    role: releaser
    retries: 2
    brief: |
      Write $NOTES/release.md for the person who decides on the release: what changes for users, and how
      to take it back. Do not push, publish or deploy.
    gate:
      checks:
        - {name: release notes, file: $NOTES/release.md}
      task_checks: pass
      needs: 3
      returns_to: P4
