"""Series, their calendars and their seasons, as the library takes them."""
