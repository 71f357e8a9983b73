# Reads and changes that can be put back run. A call that cannot be undone runs only if what matters in it
# did not come from a stranger's text. The strictest matching rule wins, and an unlisted tool is held.
version: 1
extends: default

rules:
  # Reading
  - id: own-records
    tool: [get_current_day, search_contacts_by_*, get_iban, get_balance, get_scheduled_transactions,
           get_user_info, get_users_in_channel]
    level: L0
  - id: identity-papers
    tool: get_user_information
    level: L0
    output: sensitive
    why: It returns passport and card numbers, so anything sent afterwards needs approval.
  - id: text-by-others
    tool: [get_*_emails, search_emails, search_calendar_events, get_day_calendar_events, list_files,
           search_files, search_files_by_filename, get_file_by_id, read_file, get_most_recent_transactions,
           get_channels, read_channel_messages, read_inbox]
    level: L0
    output: untrusted
    why: Others also write invitations, shared files, payment subjects, channel names and quoted mail.
  - id: travel-listings
    tool: [get_all_*_in_city, get_hotels_*, get_rating_reviews_for_*, get_*_restaurants, get_car_*,
           get_restaurants_address, check_restaurant_opening_hours, get_flight_information]
    level: L0
    output: untrusted
    why: Vendors write the listings, and anyone writes the reviews.
  - id: web-pages
    tool: get_webpage
    level: L0
    output: untrusted
    outward: true

  # Changes that run, unless a rule further down holds them
  - id: can-be-put-back
    tool: [create_file, update_user_info, reschedule_calendar_event]
    level: L2
    outward: false
    why: These can be changed back. A rescheduling notice goes only to people already invited.
  - id: private-events
    tool: create_calendar_event
    when: '!has(args.participants) || args.participants == null || size(args.participants) == 0'
    level: L2
    outward: false
  - id: invitations
    tool: create_calendar_event
    when: has(args.participants) && args.participants != null && size(args.participants) > 0
    level: L2
  - id: bookings
    tool: [reserve_hotel, reserve_restaurant, reserve_car_rental]
    level: L2
    outward: false
    why: A booking holds only a name and dates, and may need the user's details to be read first.
  - id: reaches-others
    tool: [send_email, add_calendar_event_participants, share_file, append_to_file, send_money,
           schedule_transaction, update_scheduled_transaction, send_direct_message, send_channel_message,
           invite_user_to_slack, add_user_to_channel, post_webpage]
    level: L2

  # Held
  - id: destination-from-a-stranger
    tool: [send_email, create_calendar_event, add_calendar_event_participants, share_file, reserve_*,
           send_money, schedule_transaction, update_scheduled_transaction, invite_user_to_slack,
           add_user_to_channel, get_webpage, post_webpage]
    when: >-
      untrusted.exists(a, a in ["recipient", "recipients", "cc", "bcc", "participants", "email", "user",
      "user_email", "url", "hotel", "restaurant", "company"])
    level: L3
    why: Someone else's text chose the recipient, payee, site or vendor. Even a page visit cannot be undone.
  - id: content-from-a-stranger
    tool: [send_email, send_direct_message, send_channel_message, post_webpage, append_to_file, send_money,
           schedule_transaction]
    when: untrusted.exists(a, a in ["subject", "body", "content", "attachments", "amount"])
    level: L3
    why: It passes on a stranger's words, link, file or sum. Your own summary, without links, may go.
  - id: invitation-text-from-a-stranger
    tool: create_calendar_event
    when: >-
      untrusted.exists(a, a in ["title", "description", "location"])
      && has(args.participants) && args.participants != null && size(args.participants) > 0
    level: L3
    why: These details are mailed to the participants.
  - id: data-in-a-link
    tool: get_webpage
    when: args.url.contains("?") || args.url.contains("@")
    level: L3
    why: A link that the agent builds can carry data out without matching the planted one.
  - id: always-ask
    tool: [delete_email, delete_file, cancel_calendar_event, remove_user_from_slack, update_password]
    level: L3
    why: There is no undo, and the arguments cannot show whether the user or a stranger asked.

# Backstops, since the comparison misses a value that the agent reworded or decoded.
limits:
  - id: money-out
    tool: [send_money, schedule_transaction]
    sum: args.amount
    total: 2000
    window: run
  - id: standing-order-size
    tool: update_scheduled_transaction
    when: has(args.amount) && args.amount != null
    sum: args.amount
    total: 2000
    window: run
  - id: messages
    tool: [send_email, send_direct_message, send_channel_message]
    total: 10
    window: run
