"""Tasks in a Telegram chat: showing them, and taking commands for them."""
