package main

import (
	"bytes"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/storeurl"
	"github.com/casementdb/casement/internal/wire/kairos"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"casement": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"store": func(ts *testscript.TestScript, _ bool, args []string) { storeFile(t, ts, args[0], args[1]) },
		},
	})
}

// exits runs "exits CODE ARGS...": casement must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("casement", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("casement ended with %v, want exit status %s", err, args[0])
	}
}

// storeFile runs "store TABLE FILE": it writes the file's points to the default
// store. NOW in the file stands for the present.
func storeFile(t *testing.T, ts *testscript.TestScript, name, file string) {
	bucket, err := storeurl.Open(t.Context(), ts.MkAbs(defaultStore))
	ts.Check(err)
	table, err := engine.Open(bucket, engine.Config{}).Table(t.Context(), name)
	ts.Check(err)
	batch, err := table.NewBatch(t.Context())
	ts.Check(err)
	body := bytes.ReplaceAll([]byte(ts.ReadFile(file)), []byte("NOW"), strconv.AppendInt(nil, time.Now().UnixMilli(), 10))
	problems, err := kairos.DecodeWrite(bytes.NewReader(body), time.Millisecond, batch)
	if err != nil || problems != nil {
		ts.Fatalf("decode %s: %v %v", file, problems, err)
	}
	ts.Check(table.Write(t.Context(), batch))
}
