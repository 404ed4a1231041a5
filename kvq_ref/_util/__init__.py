"""Small helpers that every layer may use. No model lives here, so read this package last."""
