"""The one place where money is spent. It lives in the controlling process."""
