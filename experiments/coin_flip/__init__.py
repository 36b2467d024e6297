"""The coin-flip study. Start at test_coin_flip.py."""
