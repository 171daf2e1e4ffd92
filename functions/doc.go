// Package functions holds the Lambda functions, one in each folder. Its tests run their
// handlers together, with the routes, events and roles of template.yaml. Nothing
// outside this folder imports them.
package functions
