"""Lets LocalStack 4.14 run Lambda and DynamoDB with no Docker."""
