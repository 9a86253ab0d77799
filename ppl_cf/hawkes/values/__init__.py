"""What both engines need of measured values: their scales, their visits and the filter's arithmetic."""
