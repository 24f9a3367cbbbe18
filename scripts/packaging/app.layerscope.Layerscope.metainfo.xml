<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.layerscope.Layerscope</id>
  <name>Layerscope</name>
  <summary>Debug quantized neural networks</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Layerscope opens a TensorFlow Lite, ONNX or ExecuTorch model, shows what an accelerator takes, steps through it layer by
      layer, names the layer that ruined the accuracy, and exports a report for bug triage.
    </p>
  </description>
  <launchable type="desktop-id">layerscope.desktop</launchable>
  <provides><binary>layerscope</binary></provides>
  <content_rating type="oars-1.1"/>
</component>
