"""Tasks in a Telegram chat: showing them, and taking orders for them."""
