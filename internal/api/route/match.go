package route

import "context"

// Match tells a server in front of the routes which of them took its request.
type Match struct {
	Found bool
	Form  Form
}

type matchKey struct{}

// WithMatch returns a request's context, and what NoteMatch fills in for it.
func WithMatch(ctx context.Context) (context.Context, *Match) {
	match := new(Match)
	return context.WithValue(ctx, matchKey{}, match), match
}

// NoteMatch records that r has taken the request of ctx.
func NoteMatch(ctx context.Context, r Route) {
	if match, ok := ctx.Value(matchKey{}).(*Match); ok {
		*match = Match{Found: true, Form: r.Form}
	}
}
