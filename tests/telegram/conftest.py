from tests.support.telegram.server import telegram

__all__ = ["telegram"]
