"""Series, calendars, seasons, holidays and categories, as the library takes them."""
