// Command function does as its event says, and replies with its process id.
package main

import (
	"errors"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
)

func main() {
	lambda.Start(func(order string) (int, error) {
		switch order {
		case "fail":
			return 0, errors.New("as ordered")
		case "crash":
			os.Exit(1)
		case "linger":
			time.Sleep(300 * time.Millisecond)
		case "hang":
			time.Sleep(time.Hour)
		}
		return os.Getpid(), nil
	})
}
