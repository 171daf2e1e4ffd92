// Command rollup is the Lambda function that runs roll-up tasks. It imports only
// packages of functions/internal.
package main

import (
	"github.com/casementdb/casement/functions/internal/function"
	"github.com/casementdb/casement/functions/internal/rollup"
)

func main() {
	function.Main(rollup.New)
}
