// Package binding is what a generated controller is made from. It takes the names that are
// particular to a kind out of a renderer, so that package operator can be generic.
//
// Only generated code and package verify use it. It changes together with the generator, so programs must not.
package binding
