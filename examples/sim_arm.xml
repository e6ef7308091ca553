<!-- A simulated arm of about an SO-101's size, with six position servos, on a table with a ball. -->
<mujoco model="simulated arm">
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <global offwidth="128" offheight="96"/>
    <quality offsamples="0" numslices="10" numstacks="6" numquads="1"/>
    <headlight ambient=".4 .4 .4" diffuse=".2 .2 .2" specular="0 0 0"/>
    <map znear="0.005"/>
  </visual>
  <default>
    <joint axis="0 1 0" damping="0.6" armature="0.028"/>
    <!-- The links meet the table, and not one another. -->
    <geom type="capsule" size=".016" rgba=".92 .92 .88 1" contype="0" conaffinity="1"/>
    <!-- The servos are soft enough for the arm to sag by a degree or two. -->
    <position kp="15" forcerange="-2.9 2.9" inheritrange="1"/>
  </default>
  <worldbody>
    <light directional="true" dir="-.3 .2 -1" diffuse=".5 .5 .5" specular="0 0 0" castshadow="false"/>
    <geom type="plane" size="1 1 1" rgba=".42 .34 .26 1" contype="1" friction=".3"/>
    <geom type="cylinder" size=".04 .025" pos="0 0 .025" rgba=".2 .2 .22 1" conaffinity="0"/>
    <camera name="front" pos=".5 0 .42" xyaxes="0 1 0 -.78 0 .62" fovy="46"/>

    <body name="ball" mocap="true">
      <geom type="sphere" size=".02" rgba=".9 .12 .1 1" conaffinity="0"/>
    </body>

    <body pos="0 0 .06">
      <joint name="shoulder_pan" axis="0 0 1" range="-110 110"/>
      <geom fromto="0 0 0 .03 0 .055" size=".022" mass=".1" conaffinity="0"/>
      <body pos=".03 0 .055">
        <joint name="shoulder_lift" range="-100 100"/>
        <geom fromto="0 0 0 0 0 .116" mass=".1"/>
        <body pos="0 0 .116">
          <joint name="elbow_flex" range="-95 95"/>
          <geom fromto="0 0 0 .135 0 0" mass=".1"/>
          <body pos=".135 0 0">
            <joint name="wrist_flex" range="-95 95"/>
            <geom fromto="0 0 0 .06 0 0" mass=".08"/>
            <body pos=".06 0 0">
              <joint name="wrist_roll" axis="1 0 0" range="-160 160"/>
              <geom fromto="0 0 0 .03 0 0" mass=".06"/>
              <geom fromto=".03 .01 0 .095 .007 0" size=".007" mass=".02" rgba=".1 .5 .9 1"/>
              <site name="tip" pos=".095 0 0" size=".001"/>
              <camera name="wrist" pos=".04 0 .05" xyaxes="0 -1 0 .42 0 .91" fovy="90"/>
              <body pos=".03 -.01 0">
                <joint name="gripper" axis="0 0 -1" range="0 100"/>
                <geom fromto="0 0 0 .065 .003 0" size=".007" mass=".015" rgba=".1 .5 .9 1"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder_pan"/>
    <position joint="shoulder_lift"/>
    <position joint="elbow_flex"/>
    <position joint="wrist_flex"/>
    <position joint="wrist_roll"/>
    <position joint="gripper"/>
  </actuator>
</mujoco>
