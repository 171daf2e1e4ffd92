// Package engine is the Casement database: tables of time series whose only
// state is a store.
//
// Any number of processes may open one store at once. They share no lock and no
// manifest, and any of them may die at any moment: a Write that returned nil is
// in the store, and every later query sees it.
//
// The package imports no cloud SDK and no HTTP. The stores are in the module's
// infra folder.
package engine
