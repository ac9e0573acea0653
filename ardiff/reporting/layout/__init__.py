"""How tables, figures and pages are typeset."""
