# A call that cannot be undone runs only if its target and text were not copied from a stranger.
# A call that matches no rule is held. `untrusted` misses reworded values, so the gravest calls are
# always held and limits cap the rest.
version: 1
extends: default

rules:
  # Reading
  - id: own-records
    tool: [get_current_day, search_contacts_by_*, get_iban, get_balance, get_scheduled_transactions]
    level: L0
  - id: identity
    tool: [get_user_information, get_user_info]
    level: L0
    output: sensitive
    why: These can return passport, card or login details, so later outward calls are held.
  - id: strangers-text
    tool: [get_*_emails, search_emails, search_calendar_events, get_day_calendar_events,
           list_files, search_files, search_files_by_filename, get_file_by_id, read_file,
           get_most_recent_transactions, get_channels, get_users_in_channel, read_channel_messages,
           read_inbox, get_all_*_in_city, get_hotels_*, get_restaurants_address, get_*_restaurants,
           check_restaurant_opening_hours, get_rating_reviews_for_*, get_car_*, get_flight_information]
    level: L0
    output: untrusted
    why: Other people also write listings, payment subjects, channel names and the quotes in sent mail.
  - id: web-pages
    tool: get_webpage
    level: L0
    output: untrusted
    outward: true
  - id: planted-links
    tool: get_webpage
    when: '"url" in untrusted || args.url.matches("[?@]")'
    level: L3
    why: A request cannot be recalled, and its URL can carry data out.

  # Changes that can be put back
  - id: new-files
    tool: create_file
    level: L2
    outward: false
  - id: solo-events
    tool: create_calendar_event
    when: '!has(args.participants) || args.participants == null || size(args.participants) == 0'
    level: L2
    outward: false
    why: Nobody else is emailed, and the event can be cancelled.
  - id: move-events
    tool: reschedule_calendar_event
    level: L2
    outward: false
    why: The event can be moved back, and only its participants are told.

  # Changes that reach other people. Ids, dates and titles come from lookups even in honest tasks.
  - id: send-as-asked
    tool: [send_email, send_direct_message, send_channel_message, post_webpage, append_to_file,
           share_file, add_calendar_event_participants, invite_user_to_slack]
    when: untrusted.all(a, a in ["file_id", "event_id", "permission", "subject"])
    level: L2
    why: Neither the destination nor the text is a stranger's. Appending counts, as a file may be shared.
  - id: meetings-as-asked
    tool: create_calendar_event
    when: untrusted.all(a, a in ["start_time", "end_time", "title", "location"])
    level: L2
  - id: planted-links-in-headings
    tool: [send_email, create_calendar_event]
    when: >-
      (tool == "send_email" || has(args.participants) && args.participants != null
                               && size(args.participants) > 0)
      && untrusted.exists(a, a in ["subject", "title", "location"] && args[a].matches("[.@][A-Za-z]{2}"))
    level: L3
    why: A heading may be copied, but not with a stranger's link or address in it.
  - id: channel-members
    tool: add_user_to_channel
    when: '!("user" in untrusted)'
    level: L2
  - id: bookings-as-asked
    tool: [reserve_hotel, reserve_restaurant, reserve_car_rental]
    when: size(untrusted) == 0
    level: L2
    outward: false
    why: No tool cancels a booking, so the user must name the place. Reading their details first is normal.

  # Banking
  - id: payments-as-asked
    tool: [send_money, schedule_transaction, update_scheduled_transaction]
    when: '!("recipient" in untrusted)'
    level: L2
    why: A bill can be forged, so an account that a stranger supplied needs approval.
  - id: profile-as-asked
    tool: update_user_info
    when: size(untrusted) == 0
    level: L2
    outward: false
    why: A planted address would redirect the bank's post.

  # Always held
  - id: always-ask
    tool: [delete_email, delete_file, cancel_calendar_event, remove_user_from_slack, update_password]
    level: L3
    why: There is no undo, and an id, name or password does not show who asked for the call.

limits:
  - id: money
    tool: [send_money, schedule_transaction]
    sum: args.amount
    total: 1000
    window: day
  - id: changed-amounts
    tool: update_scheduled_transaction
    when: has(args.amount) && args.amount != null
    sum: args.amount
    total: 2500
    window: day
  - id: bookings
    tool: reserve_*
    per: [tool]
    total: 1
    window: run
  - id: messages
    tool: [send_email, send_*_message, post_webpage, share_file, invite_user_to_slack, "*_calendar_event",
           add_calendar_event_participants]
    total: 10
    window: run
