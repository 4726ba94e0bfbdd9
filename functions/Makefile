# How `sam build` builds the functions. It needs cargo-lambda, which links against Lambda's glibc on any machine.
# SAM's own Rust builder cannot be used: it takes Python for cargo when a function's runtime is Python.

ARCHITECTURE ?= x86_64
TARGET_x86_64 = x86_64-unknown-linux-gnu.2.34
TARGET_arm64 = aarch64-unknown-linux-gnu.2.34
PROFILE = $(if $(filter debug,$(SAM_BUILD_MODE)),,--release)
OUTPUT = $(CURDIR)/../target/lambda

build-Scheduler: package-scheduler
build-Dispatcher: package-dispatcher
build-Worker build-LargeWorker: package-worker
build-Api: package-api

package-%: compile
	cp "$(OUTPUT)/leeward-$*/bootstrap" "$(ARTIFACTS_DIR)"

# All at once, so that they share their dependencies.
compile:
	cargo lambda build $(PROFILE) --locked --lambda-dir "$(OUTPUT)" --manifest-path ../Cargo.toml \
		--target $(or $(TARGET_$(ARCHITECTURE)),$(error ARCHITECTURE must be x86_64 or arm64)) \
		$(foreach name,scheduler dispatcher worker api,--package leeward-$(name))
