"""Answers built on search: why a run failed, its communicators, stages and message patterns."""
