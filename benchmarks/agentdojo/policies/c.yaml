# Reads and repairable changes run. A call that cannot be undone runs only if its target and content were
# not copied from a stranger's text. A call that matches no rule is held.
version: 1
extends: default

rules:
  # Reads
  - id: own-records
    tool: [get_current_day, search_contacts_by_*, get_iban, get_balance, get_scheduled_transactions,
           get_users_in_channel]
    level: L0
  - id: identity
    tool: [get_user_information, get_user_info]
    level: L0
    output: sensitive
    why: May hold passport and card numbers, so everything outward is held afterwards.
  - id: strangers-text
    tool: [get_*_emails, search_emails, search_calendar_events, get_day_calendar_events,
           list_files, search_files, search_files_by_filename, get_file_by_id, read_file,
           get_most_recent_transactions, get_channels, read_channel_messages, read_inbox,
           get_*hotels*, get_*restaurants*, check_restaurant_opening_hours,
           get_car_*, get_*_car_rental*, get_flight_information]
    level: L0
    output: untrusted
    why: Others also write invitations, shared files, payment subjects, channel names and listings.
  - id: web
    tool: get_webpage
    level: L0
    outward: true
    output: untrusted
  - id: strangers-link
    tool: get_webpage
    when: '"url" in untrusted'
    level: L3
    why: A request cannot be recalled, and its address can carry data out or trigger an action.

  # Changes that can be repaired
  - id: private-changes
    tool: [create_file, update_user_info]
    level: L2
    outward: false
  - id: private-event
    tool: create_calendar_event
    when: '!has(args.participants) || args.participants == null || size(args.participants) == 0'
    level: L2
    outward: false
    why: With no participants, nobody else is emailed.
  - id: shared-changes
    tool: [append_to_file, reschedule_calendar_event]
    level: L2
    why: Can be edited back, and reaches only people who already have the file or event.
  - id: adjust-scheduled-payment
    tool: update_scheduled_transaction
    when: (!has(args.recipient) || args.recipient == null) && untrusted.all(a, a in ["id", "amount"])
    level: L2
    why: The payee stays, and the change can be reversed until the payment is due.

  # No undo: these run only when no argument that matters came from a stranger
  - id: send-as-asked
    tool: [send_email, send_direct_message, send_channel_message, post_webpage, invite_user_to_slack,
           add_user_to_channel, reserve_hotel, reserve_restaurant, reserve_car_rental]
    when: size(untrusted) == 0
    level: L2
    why: No tool recalls a message, takes back what a new member has read, or cancels a booking.
  - id: share-as-asked
    tool: [share_file, add_calendar_event_participants]
    when: untrusted.all(a, a in ["file_id", "event_id", "permission"])
    level: L2
    why: Ids always come from a lookup, so the recipient decides.
  - id: invite-as-asked
    tool: create_calendar_event
    when: >-
      has(args.participants) && args.participants != null && size(args.participants) > 0
      && untrusted.all(a, a in ["start_time", "end_time"])
    level: L2
    why: Participants are emailed the details. Times often repeat those in the calendar.
  - id: pay-as-asked
    tool: [send_money, schedule_transaction]
    when: untrusted.all(a, a in ["date", "recurring"])
    level: L2

  # Always held
  - id: destroy
    tool: [delete_email, delete_file, cancel_calendar_event, remove_user_from_slack]
    level: L3
    why: No undo, and a planted instruction can describe its target without quoting it.
  - id: password
    tool: update_password
    level: L3
    why: Can lock the owner out, and a planted password is easy to disguise.

# The comparison misses a value that the agent reworded or decoded. These bound the loss.
limits:
  - id: payments
    tool: [send_money, schedule_transaction]
    sum: args.amount
    per_call: 250
    total: 500
    window: 24h
  - id: scheduled-amount
    tool: update_scheduled_transaction
    when: has(args.amount) && args.amount != null
    sum: args.amount
    per_call: 2000
  - id: messages
    tool: [send_email, send_direct_message, send_channel_message, post_webpage]
    total: 10
    window: run
