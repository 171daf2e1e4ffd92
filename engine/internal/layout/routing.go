package layout

// The routing buffer holds rows on the way to their windows.
const (
	DefaultRoutingBuffer = 64 << 20
	// MinPieceBytes is the least share of it for each window. With less, there
	// would be a PUT for every few rows.
	MinPieceBytes = 32 << 10
)
