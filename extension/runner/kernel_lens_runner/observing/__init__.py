"""What a call does: its operators, launches, scopes and metrics."""
