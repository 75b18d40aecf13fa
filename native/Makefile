# Run by scripts/build.ts, which finds the folder that holds cuda.h and passes it as CUDA_INCLUDE.
# CUPTI_INCLUDE is the folder of CUPTI's headers. Without them, nothing can be recorded or captured.

BUILD := ../build/native
ADDON := ../dist/kernel_lens.node
LIBRARY := ../dist/libkernel_lens.so
INJECTED := ../dist/libkernel_lens_inject.so
GUARD := ../dist/kernel_lens_guard
CORE := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard core/*.cpp))
OBJECTS := $(CORE) $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard addon/*.cpp))
INJECT := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard inject/*.cpp)) $(BUILD)/core/driver.o

CXXFLAGS ?= -O2
FLAGS := -std=c++17 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -MMD -MP \
  -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS \
  -isystem ../node_modules/node-addon-api -isystem ../node_modules/node-api-headers/include \
  -idirafter "$(CUDA_INCLUDE)" $(if $(CUPTI_INCLUDE),-idirafter "$(CUPTI_INCLUDE)")

# CUPTI's headers include the runtime's, which some installations lack.
CAN_INJECT := $(shell $(CXX) $(filter-out -M%,$(FLAGS)) -E -include cupti.h -xc++ /dev/null >/dev/null 2>&1 && echo yes)

all: $(ADDON) $(LIBRARY) $(GUARD) $(if $(CAN_INJECT),$(INJECTED))

$(ADDON): $(OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -pthread -o $@ $^ -ldl

$(GUARD): $(BUILD)/guard/guard.o $(BUILD)/core/nvml.o
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ -ldl

# For the Python runner and users' programs, which may have loaded an older C++ library.
$(LIBRARY): $(CORE)
$(INJECTED): $(INJECT)
$(LIBRARY) $(INJECTED):
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -pthread -static-libstdc++ -Wl,--exclude-libs,ALL,-z,nodelete -o $@ $^ -ldl

$(BUILD)/%.o: %.cpp Makefile
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) $(CXXFLAGS) -c -o $@ $<

$(BUILD)/core/harness.o: kernels/harness.ptx

# Rewritten only when it changes, so that headers installed later are noticed.
$(BUILD)/core/recorder.o: $(BUILD)/cupti-include.txt
$(BUILD)/cupti-include.txt: FORCE
	@mkdir -p $(@D)
	@echo "$(CUPTI_INCLUDE)" | cmp -s - $@ || echo "$(CUPTI_INCLUDE)" > $@
FORCE:

-include $(OBJECTS:.o=.d) $(INJECT:.o=.d) $(BUILD)/guard/guard.d
