"""Pictures of fits. They are drawn without pyplot, so no display is needed and no state is kept."""
