"""The files of WOD-E2E and AnchorReasoning: records, frame folders, masks, submissions."""
