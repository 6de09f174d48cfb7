"""A Telegram bot that only translates. It has been run against a stand-in only, not the live service."""
