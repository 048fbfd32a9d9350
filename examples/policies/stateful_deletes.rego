# No plan deletes something that holds data, whatever its runbook allows.
package main

import rego.v1

stateful := {
	"aws_db_instance", "aws_dynamodb_table", "aws_ebs_volume", "aws_efs_file_system", "aws_rds_cluster", "aws_s3_bucket",
	"azurerm_mssql_database", "azurerm_storage_account", "google_sql_database_instance", "google_storage_bucket",
}

deny contains message if {
	some resource in input.resource_changes
	resource.type in stateful
	"delete" in resource.change.actions
	message := sprintf("%s holds data, and would be deleted", [resource.address])
}
