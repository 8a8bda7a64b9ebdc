select day, channel, page, hits from visits where not is_bot
