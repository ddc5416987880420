"""The faithful protocol: splits, budgets, views, poisons and tuning."""
