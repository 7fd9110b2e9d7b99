"""Tables whose rows come in clusters: a patient's visits, or a site's patients."""
