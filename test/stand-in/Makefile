# Run by scripts/nativeBuild.ts, which passes the folders of cuda.h and of CUPTI's headers.

BUILD := ../../build/stand-in
DRIVER := $(BUILD)/libcuda.so.1
OVER_DRIVER := $(BUILD)/libcupti.so.13 $(BUILD)/libcudart.so.13 $(BUILD)/libcublas.so.13
FLAGS := -std=c++17 -O2 -fPIC -MMD -MP -idirafter "$(CUDA_INCLUDE)" -idirafter "$(CUPTI_INCLUDE)"
LINK = $(CXX) -shared -Wl,-soname,$(@F) -o $@ $<

all: $(DRIVER) $(OVER_DRIVER) $(BUILD)/libnvidia-ml.so.1 $(BUILD)/libcuda.so $(BUILD)/libcupti.so.12

$(DRIVER) $(BUILD)/libnvidia-ml.so.1: %.so.1: %.o
	$(LINK)

$(OVER_DRIVER): %.so.13: %.o $(DRIVER)
	$(LINK) -L$(BUILD) -l:libcuda.so.1

# The linker needs this name to build the tests' programs.
$(BUILD)/libcuda.so: $(DRIVER)
	cp $< $@

# With both versions, no real CUPTI is a better match, whichever CUDA the stand-in driver claims.
$(BUILD)/libcupti.so.12: $(BUILD)/libcupti.so.13
	cp $< $@

$(BUILD)/%.o: %.cpp Makefile $(BUILD)/tools.txt
	$(CXX) $(FLAGS) -c -o $@ $<

# Rewritten only when it changes, so that another compiler or other headers are noticed.
TOOLS := $(CXX) $(CUDA_INCLUDE) $(CUPTI_INCLUDE)
$(BUILD)/tools.txt: FORCE
	@mkdir -p $(@D)
	@echo "$(TOOLS)" | cmp -s - $@ || echo "$(TOOLS)" > $@
FORCE:

-include $(wildcard $(BUILD)/*.d)
