# A schema migration between two applies: the database is prepared, its tables move, and then the service follows.
#
# This runbook carries examples/changes/schema-migration.patch across examples/billing.

version: 1
name: move-invoices
description: Move the invoices into the schema billing, with their amounts in cents.
risk: The API cannot read invoices from the migration until its own apply.
recovery: The migration is one transaction. If it fails, the invoices are still in public, and it can be run again.
base: main

steps:
  # The window pauses here until somebody confirms this with `tforch approve`.
  - id: pause-export
    manual: Switch off the hourly invoice export in the accounting service.
    undo: Switch the hourly invoice export on again.

  - stack: stacks/database
    expect: {add: 0, change: 1, destroy: 0}
    outputs:
      changed: [invoice_schema]
      unchanged: [connection, password]

  # An export that had already begun may still hold the table.
  - id: export-ended
    wait: {run: ./invoices-are-unlocked, interval: 5s, timeout: 10m}
    in: stacks/database

  # Unlike a `verify` command, this is not run again when the window resumes. It gets the stack's outputs in the file
  # $TFORCH_OUTPUTS. The scripts are in the stack's folder, so an edit to one of them stops the open window.
  - id: migrate
    run: ./migrate
    in: stacks/database
    timeout: 30m
    undo: ./unmigrate

  - stack: stacks/api
    expect: {add: 0, change: 1, destroy: 0}
    verify:
      - {run: ./smoke-test, timeout: 30s}

  - id: resume-export
    manual: Point the invoice export at billing.invoices, set its unit to cents, and switch it on.
    undo: Switch the invoice export off, and point it at public.invoices, with amounts in dollars.
