// Command backfill is the Lambda function that imports uploads.
package main

import (
	"github.com/casementdb/casement/functions/internal/backfill"
	"github.com/casementdb/casement/functions/internal/function"
	"github.com/casementdb/casement/functions/internal/queue"
)

func main() {
	function.Main(func(env *function.Env) function.Handler { return backfill.New(env, queue.Connect()) })
}
