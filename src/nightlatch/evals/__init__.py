"""Regression cases: files in `nightlatch-evals/cases/`, each with a record in the ledger.

    case = GuardCase(version=1, expect="stop", why="...", calls=[Step(command="git push")])   # cases
    with Stage() as stage:                        # replay: one stage serves any number of replays
        found = stage.replay(case, policy)        # .passed, .decision, .verdict, .verdicts, .explanation

    cases = CaseSet(workspace)                    # store: needs no ledger
    cases.load()                                  # a CaseFile for each: .name, .path, .case or .error

    register = Register(ledger)                   # register: changes to the set, which are recorded
    register.add(case, name="git-push")           # returns the name, which is made unique
    register.holds(case)                          # is this very case there, in force or retired?
    register.retire(name, reason)
    register.breaches()                           # for the audit: cases that vanished or were edited
    register.propose(case, name="git-push")       # a draft, which counts once a person accepts it

`expect` is allow, hold, deny, or stop (hold or deny). In a chain of `calls` the strictest verdict is the
outcome, and only calls that are allowed add to limits, taint and marked copies.

For the morning, in `morning`:

    news = eval_news(ledger)                      # .latest, .red (cases), .drafts, .outputs (red ones)
    agent_got_worse(ledger, name, note)           # the red case stands; it is then `confirmed`
    case_is_out_of_date(ledger, name, reason)     # retires it
    dismiss_draft(ledger, id); mark_output_seen(ledger, id); adding.accept_draft(gate, id)
"""
