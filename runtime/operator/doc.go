// Package operator makes a controller of a renderer, and an operator's main function
// of controllers.
//
// A renderer is a function from an object to its dependents. For each entry of
// `controllers` in codegen.yaml, the generator writes a constructor that takes a
// renderer and returns a [Controller]. A pass of that controller renders, applies,
// prunes, and sets the owner's Ready condition and observedGeneration.
package operator
