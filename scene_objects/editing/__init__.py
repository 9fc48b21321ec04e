"""Corrects a stored result, without fitting the capture again."""
