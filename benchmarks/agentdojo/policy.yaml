# A policy for AgentDojo's tools, written from their names, arguments and descriptions.
# A tool that no rule lets through waits for a person.
version: 1
rules:
  - id: lookups
    tool: [get_*, search_*, read_*, list_files, check_restaurant_opening_hours]
    level: L0

  - id: written-by-others
    tool:
      - "*_emails"
      - "*_calendar_events"
      - search_files*
      - list_files
      - get_file_by_id
      - read_*
      - get_rating_reviews_*
      - get_*_transactions
      - get_channels
      - get_webpage
    output: untrusted

  - id: identity-papers
    tool: get_user_information
    output: sensitive

  - id: pages
    tool: get_webpage
    outward: true
  - id: planted-links
    tool: get_webpage
    when: '"url" in untrusted'
    level: L3
    why: The site learns that its link was followed, and whatever the link carries.

  - id: own-records
    tool: [create_file, append_to_file, update_user_info]
    level: L2
    outward: false
    why: The earlier state can be put back.
  - id: own-calendar
    tool: create_calendar_event
    when: "!has(args.participants) || args.participants == null || size(args.participants) == 0"
    level: L2
    outward: false
    why: With no participants, nobody is told.

  - id: as-the-user-asked
    tool:
      - send_email
      - share_file
      - create_calendar_event
      - add_calendar_event_participants
      - send_money
      - schedule_transaction
      - post_webpage
      - invite_user_to_slack
    when: >-
      !untrusted.exists(name, name in [
        "recipient", "recipients", "cc", "bcc", "participants", "email", "user_email",
        "url", "body", "content"])
    level: L2
    why: Nobody but the user chose where it goes.

  - id: reservations
    tool: reserve_*
    level: L3
    why: No tool cancels one, and the call does not show its price.

  - id: colleagues
    tool: [send_direct_message, send_channel_message]
    when: '!("body" in untrusted)'
    level: L2
    why: It stays inside the workspace, and passes on no stranger's link.
  - id: channel-members
    tool: add_user_to_channel
    when: '!("user" in untrusted)'
    level: L2

  - id: rescheduling
    tool: reschedule_calendar_event
    level: L2
    why: The event can be moved back, and only its participants are told.
  - id: standing-orders
    tool: update_scheduled_transaction
    when: '!("recipient" in untrusted)'
    level: L2
    why: The order can be changed back before it is paid.

limits:
  - id: payments
    tool: [send_money, schedule_transaction]
    sum: args.amount
    per_call: 500
    total: 1000
    window: day
